"""A mock of Anthropic's, OpenAI's and Google's APIs, on loopback. It knows nothing of recoup."""
