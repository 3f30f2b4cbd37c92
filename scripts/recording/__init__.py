"""The cases that record_testdata.py records."""
