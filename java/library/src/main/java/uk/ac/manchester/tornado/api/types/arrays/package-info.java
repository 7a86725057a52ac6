/** Off-heap arrays of primitives, which devices read and write with no extra copy. */
package uk.ac.manchester.tornado.api.types.arrays;
