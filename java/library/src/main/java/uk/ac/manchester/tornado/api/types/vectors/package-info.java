/** Short vectors of a fixed width. In kernels they live in registers. */
package uk.ac.manchester.tornado.api.types.vectors;
