"""Talkers round one recorder: who speaks when, by where the sound comes from, and a voice for each."""

from blindsep.meeting.diarisation import Diarisation, diarise
from blindsep.meeting.separation import GuidedSeparation, separate_turns
from blindsep.meeting.signatures import Signatures
from blindsep.meeting.talkers import Talkers, find_talkers

__all__ = ["Diarisation", "GuidedSeparation", "Signatures", "Talkers", "diarise", "find_talkers", "separate_turns"]
