import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    sites = 4_000_000 if large else 10_000
    reads = sites // 5
    genome = below(1, iota(sites), 4)
    begins = np.sort(below(2, iota(reads), sites - 100))
    covered = begins[:, None] + iota(100)
    mutation = below(3, iota(sites), 1000)[covered] <= iota(reads, 1) % 2
    draw = below(4, iota(reads, 100), 3000)
    bases = device((genome[covered] + mutation + 2 * (draw < 30)) % 4, np.uint8)
    qualities = device(40 - iota(100) // 10 - draw % 30, np.uint8)
    reference, starts = device(genome, np.uint8), device(begins, np.int32)
    pile = cp.empty((4, sites), np.uint64)  # the depth in the high half, the summed quality in the low half
    confidence, genotypes, variant = cp.empty(sites, np.int32), cp.empty(sites, np.uint8), cp.empty(sites, np.bool_)
    kernels = Kernels(
        r"""
        KERNEL pile_up(const u8* reference, const int* starts, const u8* bases, const u8* qualities, u64* pile) {
            int r = TID / 32;
            if (r >= R) return;
            int start = starts[r], base[4], quality[4], length = 0, wrong = 0;
            UNROLL for (int k = 0; k < 4; k++) {
                int i = 32 * k + LANE;
                base[k] = i < 100 ? bases[r * 100 + i] : 0;
                quality[k] = i < 100 ? qualities[r * 100 + i] : 0;
                if (quality[k] >= 15) length = i + 1;
            }
            length = __reduce_max_sync(ALL, length);
            UNROLL for (int k = 0; k < 4; k++) {
                int i = 32 * k + LANE;
                wrong += i < length && base[k] != reference[start + i];
            }
            if (__reduce_add_sync(ALL, wrong) > 4) return;
            UNROLL for (int k = 0; k < 4; k++)
                if (quality[k] >= 15) atomicAdd(pile + base[k] * S + start + 32 * k + LANE, (1ull << 32) + quality[k]);
        }
        KERNEL genotype(const u8* reference, const u64* pile, int* confidence, u8* genotypes, bool* variant) {
            int site = TID;
            if (site >= S) return;
            int known = reference[site], depth[4], weight[4], best = 0x7fffffff, second = best, chosen = 0;
            UNROLL for (int k = 0; k < 4; k++) {
                u64 both = pile[k * S + site];
                depth[k] = (int) (both >> 32);
                weight[k] = (int) both;
            }
            UNROLL for (int a = 0; a < 4; a++) {
                UNROLL for (int b = a; b < 4; b++) {
                    int cost = a == known && b == known ? 0 : 30;
                    UNROLL for (int k = 0; k < 4; k++) cost += k != a && k != b ? weight[k] : a != b ? 3 * depth[k] : 0;
                    if (cost < best) { second = best; best = cost; chosen = 4 * a + b; }
                    else second = min(second, cost);
                }
            }
            confidence[site] = second - best;
            genotypes[site] = chosen;
            variant[site] = chosen != 5 * known && second - best >= 20;
        }
        """,
        R=reads,
        S=sites,
    )

    def run() -> cp.ndarray:
        pile.fill(0)
        kernels("pile_up", 32 * reads, reference, starts, bases, qualities, pile)
        kernels("genotype", sites, reference, pile, confidence, genotypes, variant)
        cp.flatnonzero(variant)
        return confidence

    return run
