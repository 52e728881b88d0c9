"""Uploads to pixels, a few at a time."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from fastapi import HTTPException
from torch import Tensor

from eigentilt.errors import InputError
from eigentilt.io.images import MAX_PIXELS, TooLargeError, decode_image
from eigentilt.vision import Preprocessing

THREADS = 2  # a small file can hold a huge picture, so their number bounds the memory


class Decoder:
    def __init__(self, preprocessing: Preprocessing, max_pixels: int | None) -> None:
        self._preprocessing = preprocessing
        self._max_pixels = min(max_pixels or MAX_PIXELS, MAX_PIXELS)
        self._threads = ThreadPoolExecutor(THREADS)

    async def __call__(self, file: BinaryIO) -> Tensor:
        result = await asyncio.wrap_future(self._threads.submit(self._decode, file))
        if isinstance(result, HTTPException):
            raise result
        return result

    def _decode(self, file: BinaryIO) -> Tensor | HTTPException:
        try:
            return decode_image(file, self._preprocessing, name="The upload", max_pixels=self._max_pixels)
        except InputError as error:
            # Not raised: its traceback holds the whole picture, and would until the garbage collector's turn.
            return HTTPException(413 if isinstance(error, TooLargeError) else 422, str(error))
