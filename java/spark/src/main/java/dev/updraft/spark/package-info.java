/** Applies kernels to the columns of an Apache Spark Dataset. Start at {@link dev.updraft.spark.ColumnKernel}. */
package dev.updraft.spark;
