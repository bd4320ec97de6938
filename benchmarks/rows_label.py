"""Labelling `parts/blocks` from its truth, as a user of `handcraft label` would.

The rows are the two delays. `python -m benchmarks.rows_label` counts the boxes that are left to do by hand.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import handcraft as hc
from benchmarks.harness import DATA, Row
from handcraft.detect.geometry import rectangle_overlaps, tightest_rectangle
from handcraft.label.boxes import rectangles_of
from handcraft.label.learner import Learner
from handcraft.label.proposals import Proposer
from handcraft.label.store import Store

BLOCKS = DATA / "parts/blocks"
COUNTED = range(11, 41)
_MENDABLE = 0.2  # IoU


@contextmanager
def unlabelled():
    """A store of the training photos alone, and the true rectangles of each."""
    samples = {sample.image.name: sample for sample in hc.read_dataset(BLOCKS).samples}
    with tempfile.TemporaryDirectory() as folder:
        for sample in samples.values():
            shutil.copy(sample.image, folder)
        store = Store(Path(folder))
        yield store, [np.array(list(map(tightest_rectangle, samples[name].outlines))) for name in store.names]


def drawn(number, rectangle):
    return {"id": str(number), "label": "block", "rectangle": rectangle.tolist()}


def label_photo(store, proposer, model, photo, truth, enough):
    """Decide every proposal, draw one missing box, and so on. What is accepted stays as it was proposed."""
    work, missing = Counter(objects=len(truth)), list(range(len(truth)))
    while (proposals := proposer.propose(photo, model)) or missing:
        put = []
        for box, _ in proposals:
            overlaps = rectangle_overlaps(rectangles_of([box]), truth[missing])[0]
            fields = {"id": box.id, "label": box.label, "rectangle": list(box.rectangle)}
            if (best := overlaps.max(initial=0)) < _MENDABLE:
                deed, fields["kind"] = "rejected", "rejected"
            else:
                deed, true = "accepted" if best >= enough else "mended", truth[missing.pop(overlaps.argmax())]
                fields |= {"rectangle": true.tolist()} if deed == "mended" else {}
            work[deed] += 1
            put.append(fields)
        if not proposals:
            work["drawn"] += 1
            put.append(drawn(number := missing.pop(0), truth[number]))
        store.edit(photo, put)
    store.edit(photo, done=True)
    return work


def describe(work):
    by_hand = work["drawn"] + work["mended"] + work["rejected"]
    deeds = ", ".join(f"{work[deed]} {deed}" for deed in ("accepted", "drawn", "mended", "rejected"))
    return f"{work['objects']} objects: {deeds}; {100 * by_hand / work['objects']:.1f} by hand in 100"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iou", type=float, default=0.5, help="of turned rectangles, below which a box is mended")
    parser.add_argument("--by-name", action="store_true", help="in place of the page's order, unsure photos first")
    options, total, photo = parser.parse_args(), Counter(), 0
    with unlabelled() as (store, truths):
        learner, proposer = Learner(store, store.folder / "model.hcm"), Proposer(store)
        for number in range(1, COUNTED.stop):
            work = label_photo(store, proposer, learner.model, photo, truths[photo], options.iou)
            print(f"{number:2} {store.names[photo]}: {describe(work)}", flush=True)
            total += work if number in COUNTED else Counter()
            photo = number if options.by_name else learner.next_photo(photo)  # the page does not wait for the model
            learner.learn()
            if not options.by_name:
                learner.rate(np.inf)
    print(f"Photos {COUNTED[0]} to {COUNTED[-1]}, {describe(total)}")


def rows():
    if not BLOCKS.exists():
        return
    with unlabelled() as (store, truths):
        learner = Learner(store, store.folder / "model.hcm")

        def first_box():
            store.edit(0, [drawn(0, truths[0][0])])
            return Proposer(store).propose(0, None)

        def finish(photo):
            store.edit(photo, [drawn(*each) for each in enumerate(truths[photo])], done=True)

        def finish_and_learn(photo):
            finish(photo)
            learner.learn()
            return Proposer(store).propose(photo + 1, learner.model)

        yield Row("From the first box to its copies, 640×480", first_box)
        for photo in range(COUNTED[-1]):
            finish(photo)
            if photo + 1 in (1, 10, 40):
                job = f"From finishing photo {photo + 1} to proposals that have learned from it"
                yield Row(job, lambda photo=photo: finish_and_learn(photo))


if __name__ == "__main__":
    main()
