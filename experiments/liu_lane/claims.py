"""The tests of the paper's claims, fixed before any model was scored on test.

Each is a difference in test slot F1: the mean over the four corpora, with per-word decoding as in the paper,
paired by seed and utterance, seeds 0 to 4, Holm-corrected over the six at 5%. "λ of 0.1 and more hurts" is two
comparisons, each against the λ that the paper recommends; the claim holds only if both hurt.
"""

from typing import NamedTuple

Model = tuple[str, float]  # experiment and λ


class Claim(NamedTuple):
    text: str
    model: Model
    baseline: Model


DECODING = "per_word"
CLAIMS = (
    Claim("Adversarial training helps Dom-Gen", ("dom_gen_adv", 0.01), ("dom_gen", 0)),
    Claim("Adversarial training helps the joint model", ("joint_adv", 0.01), ("joint", 0)),
    Claim("λ=0.1 hurts", ("dom_gen_adv", 0.1), ("dom_gen_adv", 0.01)),
    Claim("λ=1 hurts", ("dom_gen_adv", 1), ("dom_gen_adv", 0.01)),
    Claim("Joint beats Dom-Spec", ("joint", 0), ("dom_spec", 0)),
    Claim("Joint beats the control", ("joint", 0), ("joint_control", 0)),
)
