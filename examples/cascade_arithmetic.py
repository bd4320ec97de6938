"""Ten weak stages multiply into a strong detector, and most windows pay for only the first two."""

import matplotlib.pyplot as plt
import numpy as np
from common import report, save

stages = np.arange(11)
faces, others = 0.995**stages, 0.4**stages  # the shares left after each stage
features = 2 * stages[1:]
report("detection rate", faces[-1], "0.951")
report("false positive rate", f"{others[-1]:.2e}", "1.05e-4")
report("features for a non-face", f"{features @ others[:-1]:.2f}", "5.55")
report("features for a face", f"{features @ faces[:-1]:.1f}", "106.7")

plt.semilogy(stages, faces, "o-", label="faces")
plt.semilogy(stages, others, "o-", label="non-faces")
plt.gca().set(xlabel="stages", ylabel="share left")
plt.legend()
save(__file__)
