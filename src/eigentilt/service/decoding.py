"""Uploads to pixels, a few at a time."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import BinaryIO

from fastapi import HTTPException

from eigentilt.errors import InputError
from eigentilt.io.images import MAX_PIXELS, TooLargeError, decode_image
from eigentilt.vision import Preprocessing
from eigentilt.vision.preprocessing.readings import Readings

THREADS = 2  # a small file can hold a huge image, so their number bounds the memory


class Decoder:
    def __init__(self, preprocessing: Preprocessing, max_pixels: int | None) -> None:
        limit = min(max_pixels or MAX_PIXELS, MAX_PIXELS)
        self._decode = partial(
            decode_image,
            preprocessing=preprocessing,
            prepare=Readings.of,
            name="The upload",
            max_pixels=limit,
        )
        self._threads = ThreadPoolExecutor(THREADS)

    async def __call__(self, file: BinaryIO) -> Readings:
        try:
            return await asyncio.wrap_future(self._threads.submit(self._decode, file))
        except InputError as error:
            raise HTTPException(413 if isinstance(error, TooLargeError) else 422, str(error)) from error
