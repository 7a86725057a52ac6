package applications;

import java.util.Arrays;

/** An undirected graph in CSR form with sorted rows: half of its edges are local, half prefer low numbers. */
record Network(int[] start, int[] neighbours) {
    int size() {
        return start.length - 1;
    }

    int degree(int v) {
        return start[v + 1] - start[v];
    }

    static Network random(int n, int edgesPerVertex) {
        int[] far = new int[n * edgesPerVertex], start = new int[n + 1];
        for (int e = 0; e < far.length; e++) {
            int u = e / edgesPerVertex;
            far[e] = e % 2 == 0
                    ? (u + 1 + Hash.below(1, e, 32)) % n
                    : (int) ((long) Hash.below(2, e, n) * Hash.below(3, e, n) / n);
            start[u + 1]++;
            start[far[e] + 1]++;
        }
        for (int v = 0; v < n; v++) start[v + 1] += start[v];
        int[] next = start.clone(), all = new int[start[n]];
        for (int e = 0; e < far.length; e++) {
            all[next[e / edgesPerVertex]++] = far[e];
            all[next[far[e]]++] = e / edgesPerVertex;
        }
        int[] rows = new int[n + 1];
        int kept = 0;
        for (int v = 0; v < n; v++) {
            Arrays.sort(all, start[v], start[v + 1]);
            int last = -1;
            for (int e = start[v]; e < start[v + 1]; e++) {
                if (all[e] != v && all[e] != last) all[kept++] = last = all[e];
            }
            rows[v + 1] = kept;
        }
        return new Network(rows, Arrays.copyOf(all, kept));
    }
}
