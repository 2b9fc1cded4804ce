"""Recorded interviews: from a manifest to samples of the subject's speech."""

from planum.studies.interviews.source import Interviews

__all__ = ["Interviews"]
