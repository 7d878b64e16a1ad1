"""One queue for all requests, whose sentences take turns to fill a batch."""

import asyncio
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

BATCH_SIZE = 2048  # In subwords. A larger batch is little faster, and keeps newcomers waiting.
SHARE_SIZE = 512  # The most that one request adds to a batch, so that a lone document's batches are brief.
LONG_SIZE = 128  # A batch lasts as long as its longest sentence, so those above this share one only with each other.

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each sentence. Requests share a batch if their works are equal."""


@dataclass(frozen=True)
class _Sentence:
    text: Any
    size: int
    work: Work
    result: asyncio.Future

    @property
    def kind(self) -> tuple[Work, bool]:
        return self.work, self.size > LONG_SIZE


class Batcher:
    """Runs sentences in batches. It never waits for one to fill: what arrives during a batch makes the next."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[Hashable, deque[_Sentence]] = OrderedDict()  # By request, the next in turn first.
        self._thread = ThreadPoolExecutor(1)  # Models are used by this thread alone.
        self._working: asyncio.Task | None = None

    async def run(self, work: Work, texts: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
        """Returns the result for each text. Cancelling this takes the texts that are left off the queue."""
        sentences = [_Sentence(text, size, work, asyncio.Future()) for text, size in zip(texts, sizes, strict=True)]
        request = object()
        self._waiting[request] = deque(sorted(sentences, key=lambda sentence: sentence.size))
        if not self._working or self._working.done():
            self._working = asyncio.create_task(self._empty_queue())
        try:
            return await asyncio.gather(*(sentence.result for sentence in sentences))
        finally:
            del self._waiting[request]

    async def _empty_queue(self) -> None:
        while batch := self._next_batch():
            await self._answer(batch)

    def _next_batch(self) -> list[_Sentence]:
        """Takes a sentence from each request in turn. A request that gave one goes to the back of the queue."""
        batch: list[_Sentence] = []
        turns, room = deque(self._waiting), BATCH_SIZE
        shares: Counter[Hashable] = Counter()
        while turns and room > 0:
            request = turns.popleft()
            sentences = self._waiting[request]
            if sentences and (not batch or sentences[0].kind == batch[0].kind):
                batch.append(sentences.popleft())
                room -= batch[-1].size
                shares[request] += batch[-1].size
                self._waiting.move_to_end(request)
                if shares[request] < SHARE_SIZE:
                    turns.append(request)
        return batch

    async def _answer(self, batch: list[_Sentence]) -> None:
        texts = [sentence.text for sentence in batch]
        try:
            results = await asyncio.wrap_future(self._thread.submit(batch[0].work, texts))
        except Exception as error:
            if len(batch) > 1:  # One by one, so that a sentence fails no other request.
                for sentence in batch:
                    await self._answer([sentence])
            elif not batch[0].result.done():
                batch[0].result.set_exception(error)
            return
        for sentence, result in zip(batch, results, strict=True):
            if not sentence.result.done():  # Its request may have been abandoned.
                sentence.result.set_result(result)
