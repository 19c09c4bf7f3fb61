"""The prover for real variables and networks without symbols."""
