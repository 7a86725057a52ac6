/** Off-heap sequences of scalars and short vectors. */
package uk.ac.manchester.tornado.api.types.collections;
