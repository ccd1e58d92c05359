"""Dereverberation and echo removal on arrays. docs/library.md has examples, and docs/methods/references.md the papers.

Spectra are (bin, channel, frame), one channel's samples are (sample,), and delays are in samples.
"""

from blindsep.dereverb.causal_infomax import CausalFilter, causal_infomax
from blindsep.dereverb.comb import find_comb
from blindsep.dereverb.echo_estimation import EchoEstimate, estimate_echoes
from blindsep.dereverb.late import suppress_room
from blindsep.dereverb.wpe import Dereverberation, wpe
from blindsep.models.echoes import Echo

__all__ = [
    "CausalFilter",
    "Dereverberation",
    "Echo",
    "EchoEstimate",
    "causal_infomax",
    "estimate_echoes",
    "find_comb",
    "suppress_room",
    "wpe",
]
