/** Devices, and the functional interfaces that tasks implement. */
package uk.ac.manchester.tornado.api.common;
