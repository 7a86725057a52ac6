package programs.data;

import java.util.List;
import programs.Entry;

/** Sorts, queries, search, graphs and neural networks. */
public final class DataPrograms {
    public static final List<Entry> ALL = List.of(
            new Entry("sort_jdk", SortJdk::job),
            new Entry("sort_bitonic", SortBitonic::job),
            new Entry("sort_radix", SortRadix::job),
            new Entry("sort_pairs", SortPairs::job),
            new Entry("q6_long", TpchQ6::longs),
            new Entry("q6_double", TpchQ6::doubles),
            new Entry("q1_long", TpchQ1::longs),
            new Entry("q1_double", TpchQ1::doubles),
            new Entry("groupby", GroupBy::job),
            new Entry("hashjoin", HashJoin::job),
            new Entry("knn1", large -> Knn.job(large, 1, false)),
            new Entry("knn256", large -> Knn.job(large, large ? 256 : 16, false)),
            new Entry("knn256_fused", large -> Knn.job(large, large ? 256 : 16, true)),
            new Entry("knn256_after1", Knn::afterOneQuery),
            new Entry("bm25", large -> Bm25.job(large, false)),
            new Entry("bm25_inturn", large -> Bm25.job(large, true)),
            new Entry("substring", Substring::job),
            new Entry("grep", Grep::job),
            new Entry("sha256", Sha256::job),
            new Entry("forest", Forest::job),
            new Entry("bfs", Bfs::job),
            new Entry("pagerank", PageRank::job),
            new Entry("components", Components::job),
            new Entry("kmeans", KMeans::job),
            new Entry("mlp", Mlp::job),
            new Entry("encoder", Encoder::job),
            new Entry("causal", Attention::floats),
            new Entry("causal_half", Attention::halves),
            new Entry("gpt2", large -> Gpt2.job(large, false)),
            new Entry("gpt2_tasks", large -> Gpt2.job(large, true)),
            new Entry("cnn", Cnn::job));

    private DataPrograms() {}
}
