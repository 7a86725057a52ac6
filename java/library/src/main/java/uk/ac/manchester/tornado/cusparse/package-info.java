/** TornadoVM's library tasks for cuSPARSE, which run on every device. */
package uk.ac.manchester.tornado.cusparse;
