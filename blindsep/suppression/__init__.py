"""What follows every linear filter: it turns what the filter has left down to the room's tone."""

from blindsep.suppression.hum import Hum, find_hum
from blindsep.suppression.leftover import bases_of, fit_leftover
from blindsep.suppression.network import Network, built_in_network
from blindsep.suppression.noise import Noise, estimate_noise
from blindsep.suppression.suppressor import Residual, suppress, suppressor_stft

__all__ = [
    "Hum",
    "Network",
    "Noise",
    "Residual",
    "bases_of",
    "built_in_network",
    "estimate_noise",
    "find_hum",
    "fit_leftover",
    "suppress",
    "suppressor_stft",
]
