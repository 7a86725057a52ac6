/** Row-major matrices. */
package uk.ac.manchester.tornado.api.types.matrix;
