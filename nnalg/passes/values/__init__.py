"""A network's values: in floats, exactly, in balls, as pieces and as a formula."""
