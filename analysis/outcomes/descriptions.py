"""Each policy in a sentence, for a reader who does not know its name."""

from ...policies.specs import kind_of


def policy_description(name: str, spec: str) -> str:
    """Return what the policy declares of itself, and any options that its name does not show."""
    kind, options = kind_of(spec), spec.partition(":")[2]
    sentences = [kind.description]
    if kind.uses_ai != kind_of(kind.name).uses_ai:
        sentences.append("The doctor also takes an AI's advice.")
    if kind.name and options and options not in name:
        sentences.append(f"Its options are {options.replace(',', ', ')}.")
    return " ".join(sentences)
