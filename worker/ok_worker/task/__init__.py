"""The API that task code is written against."""
