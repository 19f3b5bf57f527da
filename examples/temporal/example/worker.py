"""A worker for the task queue `ask`. RECOUP_TOKEN holds the replicas' token, if they have one."""

import argparse
import asyncio
import contextlib
import logging
import os
from datetime import timedelta
from pathlib import Path

import httpx
from temporalio.client import Client
from temporalio.worker import Worker

from recoup_temporal import RecoupInterceptor, Replicas

from .chat import Chat, drop_older_half
from .workflow import Ask


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--temporal", default="127.0.0.1:7233", metavar="ADDRESS")
    parser.add_argument("--recoup", default=["http://127.0.0.1:7171"], nargs="+", metavar="URL")
    parser.add_argument("--provider", default="http://127.0.0.1:7272", metavar="URL")
    parser.add_argument("--key-file", type=Path, required=True)
    options = parser.parse_args()

    client = await Client.connect(options.temporal)
    agent = {"user-agent": f"recoup-example/{os.getpid()}"}
    async with (
        Replicas(*options.recoup, token=os.environ.get("RECOUP_TOKEN")) as replicas,
        httpx.AsyncClient(base_url=options.provider, headers=agent, timeout=300) as provider,
    ):
        await Worker(
            client,
            task_queue="ask",
            workflows=[Ask],
            activities=[Chat(provider, options.key_file).ask],
            interceptors=[
                RecoupInterceptor(replicas, compact=drop_older_half, max_wait=timedelta(hours=6))
            ],
        ).run()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
