"""From a request to the file in it, within the limits on number, size and time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from eigentilt.service.settings import Settings

ADVICE = (
    "Send one image, as the body (curl --data-binary @photo.jpg) or in a form (curl -F image=@photo.jpg)."
)
_FILE = {"type": "string", "format": "binary"}
OPENAPI_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"image": _FILE}, "required": ["image"]}
        },
        "application/octet-stream": {"schema": _FILE},
    },
}


class Uploads:
    """A request takes its place in the queue before its body is read, so the queue bounds the uploads too."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.queued = 0

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[BinaryIO]:
        """The request's file. Past its first megabyte it waits on disk."""
        self._check_size(int(request.headers.get("content-length", 0)))
        if self.queued >= self._settings.queue_size:
            raise HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": "1"})
        self.queued += 1
        try:
            async with AsyncExitStack() as cleanup:
                yield await self._received(request, cleanup)
        finally:
            self.queued -= 1

    async def _received(self, request: Request, cleanup: AsyncExitStack) -> BinaryIO:
        # Any other type is taken as the image itself: curl calls every body a URL-encoded form.
        is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
        seconds = self._settings.timeout
        try:
            async with asyncio.timeout(seconds), aclosing(self._chunks(request)) as chunks:
                upload = await (_form_file(request, chunks, cleanup) if is_form else _body(chunks, cleanup))
        except TimeoutError as error:
            raise HTTPException(408, f"The upload took more than {seconds:g} seconds.") from error
        if not upload.size:
            raise HTTPException(400, f"The upload is empty. {ADVICE}")
        await upload.seek(0)
        return upload.file

    async def _chunks(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Counted as they come, since a chunked upload declares no size."""
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > (limit := round(self._settings.max_upload_mb * 1e6)):
            raise HTTPException(413, f"The upload is larger than the limit of {limit:,} bytes.")


async def _body(chunks: AsyncGenerator[bytes, None], cleanup: AsyncExitStack) -> UploadFile:
    file = cleanup.enter_context(SpooledTemporaryFile(MultiPartParser.spool_max_size))  # noqa: SIM115
    upload = UploadFile(cast(BinaryIO, file), size=0)
    async for chunk in chunks:
        await upload.write(chunk)
    return upload


async def _form_file(
    request: Request, chunks: AsyncGenerator[bytes, None], cleanup: AsyncExitStack
) -> UploadFile:
    """Under any field name. A second file is refused, or it would seem to have been screened too."""
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=16, max_part_size=2**16)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form can't be used. {error.message} {ADVICE}") from error
    cleanup.push_async_callback(form.close)
    for _, value in form.multi_items():
        if isinstance(value, UploadFile):
            return value
    raise HTTPException(400, f"The form has no file. {ADVICE}")
