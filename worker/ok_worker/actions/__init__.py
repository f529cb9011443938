"""The pipeline that input passes through, and an adapter for each kind of control."""
