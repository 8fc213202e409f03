"""The kinds of input, each brought to sessions in three splits."""
