/** Access to the backends and devices of this machine. */
package uk.ac.manchester.tornado.api.runtime;
