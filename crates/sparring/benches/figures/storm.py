"""Asks Storm, with its default settings, about the process that the benchmark has written to this folder."""

import json
import time

import stormpy  # type: ignore[import-not-found]

if __name__ == "__main__":
    plain = stormpy.build_model_from_explicit("plain.tra", "states.lab")
    resets = stormpy.build_model_from_explicit("resets.tra", "states.lab", state_rewards="steps.rew")
    reaching, counting = stormpy.parse_properties('Pmax=? [F "goal"]; Rmin=? [F "goal"]')
    start = time.perf_counter()
    _, sure = stormpy.analysis.compute_prob01_states(plain, reaching)
    middle = time.perf_counter()
    steps = stormpy.model_checking(resets, counting, only_initial_states=True).get_value(0)
    seconds = {"sure_seconds": middle - start, "steps_seconds": time.perf_counter() - middle}
    # The goal is a state of its own here.
    print(json.dumps({"sure": len(list(sure)) - 1, "steps": steps, **seconds}))
