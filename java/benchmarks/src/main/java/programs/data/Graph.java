package programs.data;

import java.util.Arrays;

/** An undirected graph in compressed rows. */
record Graph(int[] offsets, int[] neighbours) {
    int vertices() {
        return offsets.length - 1;
    }

    int degree(int v) {
        return offsets[v + 1] - offsets[v];
    }

    /** R-MAT (0.57, 0.19, 0.19, 0.05) with 16 edges a vertex, stored both ways; 2M vertices when large. Vertex 0 is the biggest hub. */
    static Graph rmat(boolean large) {
        int scale = large ? 21 : 12, n = 1 << scale, edges = 16 * n;
        int[] ends = new int[2 * edges];
        Gen.each(edges, e -> {
            int u = 0, v = 0;
            long bits = 0;
            for (int level = 0; level < scale; level++) {
                bits = level % 8 == 0 ? Gen.bits(1 + level / 8, e) : bits >>> 8;
                int draw = (int) bits & 255, b = 145 - draw >>> 31, c = 194 - draw >>> 31, d = 243 - draw >>> 31;
                u = 2 * u + c;
                v = 2 * v + (b ^ c ^ d);
            }
            ends[2 * e] = scramble(u, n);
            ends[2 * e + 1] = scramble(v, n);
        });
        int[] offsets = new int[n + 1], neighbours = new int[ends.length];
        for (int v : ends) {
            offsets[v + 1]++;
        }
        Arrays.parallelPrefix(offsets, Integer::sum);
        int[] next = offsets.clone();
        Gen.each(8, part -> {
            for (int i = 0; i < ends.length; i++) {
                if (ends[i] >> scale - 3 == part) {
                    neighbours[next[ends[i]]++] = ends[i ^ 1];
                }
            }
        });
        return new Graph(offsets, neighbours);
    }

    private static int scramble(int v, int n) {
        v = v * 0x2545f491 & n - 1;
        return v ^ v >> 7;
    }
}
