/** TornadoVM's library tasks for cuFFT, which run as Java on any device. */
package uk.ac.manchester.tornado.cufft;
