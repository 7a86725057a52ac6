/** Off-heap volumes. */
package uk.ac.manchester.tornado.api.types.volumes;
