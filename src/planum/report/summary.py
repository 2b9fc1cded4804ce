"""The result in plain sentences."""

from collections.abc import Mapping
from typing import Any

from planum.report import wording


def summarise(metrics: Mapping[str, Any]) -> list[str]:
    metric, systems = metrics["metric"], metrics["systems"]
    main, unit = systems[metrics["main"]], "UAR" if metric == "uar" else "r"
    score = f"{unit} {main['sample'][metric]:.2f}"
    if main["interval"]:
        score += " (95% interval {:.2f} to {:.2f})".format(*main["interval"])
    sentences = []
    if metrics["simulated"]:
        sentences.append("This study is simulated, and says nothing about real people.")
    sentences.append(
        f"With {metrics['protocol']['held_out']} held out, {metrics['main']} reaches {score} on "
        f"{main['sample']['n']} samples. Chance is {metrics['chance']:.2f}."
    )
    if main["p_value"] is not None:
        verdict = (
            "better than chance" if main["p_value"] < 0.05 else "not distinguishable from chance"
        )
        sentences.append(
            f"That is {verdict}: p = {main['p_value']:.3f}, from "
            f"{main['test']['permutations']:,} permutations of {main['test']['permuted']}."
        )
    for confound in metrics["confounds"]:
        if confound["as_good"]:
            name, rival = confound["against"], systems[confound["against"]]
            how = "as well as" if confound["difference"] <= 0 else "about as well as"
            sentence = (
                f"The confound {wording.confound(name)} alone does {how} the model "
                f"({unit} {rival['sample'][metric]:.2f})"
            )
            if (rival["p_value"] or 0) >= 0.05:
                sentences.append(f"{sentence}, though it does not beat chance.")
            else:
                sentences.append(f"{sentence}, so the result may reflect it rather than the label.")
    if metrics["shortcuts"]:
        sentences.append("This replication takes the paper's shortcuts, so it may be optimistic.")
    return sentences
