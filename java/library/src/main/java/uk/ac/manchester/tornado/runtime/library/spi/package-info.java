/** What programs ask of a device beyond the API, by a cast. */
package uk.ac.manchester.tornado.runtime.library.spi;
