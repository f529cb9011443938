"""Reading text, with the PP-OCR models that ship in rapidocr, run by OpenVINO."""
