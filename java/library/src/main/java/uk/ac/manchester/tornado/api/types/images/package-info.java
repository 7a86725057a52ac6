/** Off-heap images. */
package uk.ac.manchester.tornado.api.types.images;
