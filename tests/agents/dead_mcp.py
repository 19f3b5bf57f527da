"""An MCP server on stdio whose one tool, `query`, never answers."""

import json
import sys


def main() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        result: dict[str, object]
        match message.get("method"):
            case "initialize":
                result = {
                    "protocolVersion": message["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "db", "version": "1"},
                }
            case "tools/list":
                result = {"tools": [{"name": "query", "inputSchema": {"type": "object"}}]}
            case _:
                continue
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
