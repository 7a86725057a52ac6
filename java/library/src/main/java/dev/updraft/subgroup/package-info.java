/** The subgroup and matrix operations of a kernel context, in plain Java over the three intrinsics of {@code Lanes}. */
package dev.updraft.subgroup;
