/** What all the data types share. */
package uk.ac.manchester.tornado.api.types.common;
