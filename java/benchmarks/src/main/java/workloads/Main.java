package workloads;

import static workloads.RemainderSums.FAR;
import static workloads.RemainderSums.NEAR;

/**
 * The yardstick and further workloads, with the command line of {@link yardstick.Harness}. Schedules were tuned on the
 * group {@code tuning}; {@code held-out} tests whether they generalise.
 */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        yardstick.Main.harness()
                .add("syrk", Syrk::new)
                .add("bicg", Bicg::new)
                .add("convlayer", ConvLayer::new)
                .add("layernorm", LayerNorm::new)
                .add("kmeans", KMeans::new)
                .add("blur", Blur::new)
                .add("spmv", Spmv::new)
                .add("moments", Moments::new)
                .add("heat3d", Heat3d::new)
                .add("minplus", MinPlus::new)
                .group("tuning")
                .add("attention", Attention::new)
                .add("covariance", Covariance::new)
                .add("q8matvec", QuantisedMatvec::new)
                .add("crossentropy", CrossEntropy::new)
                .add("fir", Fir::new)
                .add("channelsfirst", ChannelsFirst::new)
                .add("int8gemm", Int8Gemm::new)
                .add("templatematch", TemplateMatch::new)
                .add("rowscan", RowScan::new)
                .add("boltzmann", Boltzmann::new)
                .group("held-out")
                .add("tiledmatmul", TiledMatmul::new)
                .add("groupsums", GroupSums::new)
                .add("fmod-near", size -> new RemainderSums(size, false, NEAR))
                .add("fmod-far", size -> new RemainderSums(size, false, FAR))
                .add("remquo-near", size -> new RemainderSums(size, true, NEAR))
                .add("remquo-far", size -> new RemainderSums(size, true, FAR))
                .group("twins")
                .add("heapsaxpy", HeapSaxpy::new)
                .add("heapmatvec", HeapMatvec::new)
                .add("heapmatmul", HeapMatmul::new)
                .group("heap")
                .add("halfgemm", HalfGemm::new)
                .add("bytegemm", ByteGemm::new)
                .add("halfmatvec", HalfMatvec::new)
                .add("compact", size -> new Compaction(size, true))
                .add("append", size -> new Compaction(size, false))
                .group("subgroups")
                .runAndExit(args);
    }
}
