"""What the threats' proved bounds are built from. See docs/maths.md."""
