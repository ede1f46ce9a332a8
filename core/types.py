"""MaxCompute's families of types."""

INTEGERS = ("TINYINT", "SMALLINT", "INT", "BIGINT")
FLOATS = ("FLOAT", "DOUBLE")
TEXTS = ("STRING", "VARCHAR", "CHAR")
# Two values of one of these are equal just when their texts are.
EXACT_AS_TEXT = (*TEXTS, *INTEGERS, "DECIMAL", "DATE", "BOOLEAN")
