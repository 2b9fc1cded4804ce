"""Recorded interviews: from a manifest to samples of the subject's speech."""

from planum.studies.interviews.source import Interviews, InterviewStudy

__all__ = ["InterviewStudy", "Interviews"]
