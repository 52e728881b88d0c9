"""The probe: an image mirrored in its own leading patch components."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from eigentilt.errors import InputError
from eigentilt.vision.reconstruction import reconstruct_patches


@dataclass(frozen=True)
class Probe:
    """What the leading components leave over is not dropped but negated, and the image moves by a pixel.

    Harmless noise is as harmless with either sign, so a clean image keeps its logits. The part of an attack
    that lies in the left-over now works against the rest, and the move misaligns that rest.
    """

    rank: int
    size: int
    stride: int

    def __post_init__(self) -> None:
        # The patches' memory grows with (size ÷ stride)², and their covariance's with size⁴.
        if self.rank < 1 or not 1 <= self.stride <= self.size <= min(4 * self.stride, 16):
            raise InputError("A probe has a rank, and patches of 1 to 4 strides and at most 16 pixels.")

    @classmethod
    def for_shape(cls, shape: tuple[int, ...]) -> "Probe":
        """A quarter of the components of 8 × 8 patches. Tiny images get smaller ones, to have enough."""
        channels, size = shape[0], min(max(min(shape[1:]) // 3, 2), 8)
        return cls(rank=channels * size * size // 4, size=size, stride=size // 2)

    def reconstruction(self, images: Tensor) -> Tensor:
        return reconstruct_patches(images, self.rank, self.size, self.stride)

    def __call__(self, images: Tensor) -> Tensor:
        mirrored = (2 * self.reconstruction(images) - images).clamp(0, 1)
        return functional.pad(mirrored, (1, 0, 1, 0), mode="reflect")[..., :-1, :-1]
