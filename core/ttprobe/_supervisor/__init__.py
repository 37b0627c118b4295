"""The supervisor: plans a run, drives workers and keeps the record."""
