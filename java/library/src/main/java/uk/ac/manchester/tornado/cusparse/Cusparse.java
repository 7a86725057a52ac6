package uk.ac.manchester.tornado.cusparse;

import dev.updraft.libraries.SparseRows;
import dev.updraft.plan.LibraryCall;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Products with a matrix A in compressed sparse rows, for {@code TaskGraph.libraryTask}. Indices start at zero. */
public final class Cusparse {
    /** The library's name in a descriptor. */
    public static final String LIBRARY_NAME = "nvidia/cusparse";

    private Cusparse() {}

    /** Sets y to A x. */
    public static LibraryTaskDescriptor cusparseSpMV(
            int rows,
            int cols,
            int nnz,
            IntArray csrRowOffsets,
            IntArray csrColInd,
            FloatArray csrValues,
            FloatArray x,
            FloatArray y) {
        var a = new SparseRows(rows, cols, nnz, csrRowOffsets, csrColInd, csrValues);
        return LibraryCall.of(LIBRARY_NAME, "cusparseSpMV", a.routine(x, y, 1), () -> a.times(x, y));
    }

    /** Sets C to A B, where B has k rows of n. B and C are stored row after row. */
    public static LibraryTaskDescriptor cusparseSpMM(
            int rows,
            int k,
            int n,
            int nnz,
            IntArray csrRowOffsets,
            IntArray csrColInd,
            FloatArray csrValues,
            FloatArray b,
            FloatArray c) {
        var a = new SparseRows(rows, k, nnz, csrRowOffsets, csrColInd, csrValues);
        return LibraryCall.of(LIBRARY_NAME, "cusparseSpMM", a.routine(b, c, n), () -> a.times(b, c, n));
    }
}
