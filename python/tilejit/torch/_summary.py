"""Words for what was done with each of a model's layers."""

import re
from collections import defaultdict
from collections.abc import Mapping


def lines(verb: str, remarks: Mapping[str, str]) -> list[str]:
    """One for each remark, in which names that differ only in their numbers appear once."""
    names = defaultdict(list)
    for name, remark in remarks.items():
        names[remark].append(re.sub(r"\b\d+\b", "*", name))
    return [
        f"  {verb} {len(each)} ({remark}): {', '.join(dict.fromkeys(each))}"
        for remark, each in names.items()
    ]
