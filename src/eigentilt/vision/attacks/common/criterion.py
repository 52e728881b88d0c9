"""What an attack must reach, read off the logits."""

from dataclasses import dataclass

from torch import Tensor

from eigentilt.vision.tensors import margins, without_labels


@dataclass(frozen=True)
class Criterion:
    labels: Tensor
    """The classes to leave."""
    targets: Tensor | None = None
    confidence: float = 0.0
    """The lead in logits that is asked for."""

    def __getitem__(self, rows: Tensor) -> "Criterion":
        return Criterion(
            self.labels[rows], None if self.targets is None else self.targets[rows], self.confidence
        )

    def shortfall(self, logits: Tensor) -> Tensor:
        """The lead that each image still lacks: negative once the criterion is met."""
        if self.targets is None:
            return self.confidence + margins(logits, self.labels)
        return self.confidence - margins(logits, self.targets)

    def log_odds(self, logits: Tensor) -> Tensor:
        """A loss whose gradient points as cross-entropy's does, and never vanishes."""
        classes = self.labels if self.targets is None else self.targets
        odds = logits.gather(1, classes[:, None])[:, 0] - without_labels(logits, classes).logsumexp(dim=1)
        return -odds if self.targets is None else odds
