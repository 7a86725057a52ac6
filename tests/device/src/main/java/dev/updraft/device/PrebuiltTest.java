package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.AccessorParameters;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Kernels written by hand get their arguments as TornadoVM passes them. */
class PrebuiltTest {
    private static final String OPENCL_C = """
            __kernel void scale(__global long *sizes, __constant uchar *constants, __local uchar *locals,
                    __global int *atomics, __global uchar *in, int factor, __global uchar *out) {
                int i = get_global_id(0);
                ((__global int *) (out + HEADER))[i] = ((__global int *) (in + HEADER))[i] * factor + sizes[0];
            }
            """;

    private static final String PTX = """
            .version 7.0
            .target sm_50
            .address_size 64
            .visible .entry g_t_scale_arrays_intarray(.param .u64 sizes, .param .u64 in, .param .u32 factor,
                    .param .u64 out) {
                .reg .u32 %r<6>;
                .reg .u64 %a<4>;
                ld.param.u64 %a0, [sizes];
                ld.param.u64 %a1, [in];
                ld.param.u32 %r0, [factor];
                ld.param.u64 %a2, [out];
                mov.u32 %r1, %ctaid.x;
                mov.u32 %r2, %ntid.x;
                mov.u32 %r3, %tid.x;
                mad.lo.u32 %r1, %r1, %r2, %r3;
                mad.wide.u32 %a1, %r1, 4, %a1;
                mad.wide.u32 %a2, %r1, 4, %a2;
                ld.global.u32 %r4, [%a1+HEADER];
                ld.global.u32 %r5, [%a0];
                mad.lo.u32 %r4, %r4, %r0, %r5;
                st.global.u32 [%a2+HEADER], %r4;
                ret;
            }
            """;

    @TempDir
    Path folder;

    @Test
    void aKernelInAFileRunsOnItsGrid() throws Exception {
        TornadoVMBackendType backend =
                TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0);
        assumeFalse(backend == TornadoVMBackendType.JAVA, "the JVM device runs only Java");
        boolean cuda = backend == TornadoVMBackendType.CUDA;
        String code = (cuda ? PTX : OPENCL_C).replace("HEADER", Long.toString(TornadoNativeArray.ARRAY_HEADER));
        Path file = Files.writeString(folder.resolve(cuda ? "my kernel.PTX" : "my kernel.cl"), code);
        IntArray in = ints(300, i -> i);
        IntArray out = new IntArray(300);
        AccessorParameters parameters = new AccessorParameters(3);
        parameters.set(0, in, Access.READ_ONLY);
        parameters.set(1, 7, Access.READ_ONLY);
        parameters.set(2, out, Access.WRITE_ONLY);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in)
                .prebuiltTask("t", "scale", file.toString(), parameters)
                .transferToHost(EVERY_EXECUTION, out);
        WorkerGrid grid = new WorkerGrid1D(300);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
            grid.setGlobalWork(100, 1, 1);
            plan.execute();
        }
        assertArrayEquals(tabulate(300, i -> 7 * i + (i < 100 ? 100 : 300)), out.toHeapArray());
    }
}
