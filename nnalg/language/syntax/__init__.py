"""From text to syntax trees. `nnx.lark` is the grammar."""
