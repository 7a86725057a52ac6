import cupy as cp
import numpy as np

from peers.common import DRAW, Kernels, Run


def peer(large: bool) -> Run:
    cells = 50_000 if large else 64
    protein = cp.empty((20, cells), np.int32)
    kernels = Kernels(
        DRAW
        + r"""
        KERNEL follow(int* samples) {
            int cell = TID, on = 0, rna = 0, protein = 0, sample = 0;
            if (cell >= CELLS) return;
            double time = 0;
            for (i64 index = (i64) cell << 20; sample < 20; index++) {
                double a = 0.5 * (1 - on), b = a + __dmul_rn(0.01 * on, (double) protein), c = b + 4.0 * on;
                double d = c + 2.0 * rna, e = d + 0.5 * rna, total = e + __dmul_rn(0.2, (double) protein);
                time -= log(1.0 - draw(1, index)) / total;
                while (sample < 20 && (sample + 1) * 2.0 <= time) samples[sample++ * CELLS + cell] = protein;
                double target = total * draw(2, index);
                if (target < a) on = 1;
                else if (target < b) on = 0;
                else if (target < c) rna++;
                else if (target < d) protein++;
                else if (target < e) rna--;
                else protein--;
            }
        }
        """,
        CELLS=cells,
    )

    def run() -> cp.ndarray:
        kernels("follow", cells, protein, block=128)
        values = protein.astype(np.float64)
        mean = values.mean(axis=1)
        cp.divide(cp.square(values).mean(axis=1) - mean * mean, mean)
        return protein.T

    return run
