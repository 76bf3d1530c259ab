/* A stand-in for libOpenCL.so.1. The variable PLATFORMS has a word for each platform, and in it a
   letter for each device: c is a CPU, o a GPU with OpenCL 1.1, and any other a GPU of that name. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *found, cl_uint *count) {
  cl_uint n = 0;
  for (char *word = strtok(strdup(getenv("PLATFORMS")), " "); word; word = strtok(NULL, " "), n++)
    if (found) found[n] = (cl_platform_id)word;
  if (count) *count = n;
  return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *found, cl_uint *count) {
  cl_uint n = 0;
  for (char *letter = (char *)platform; *letter; letter++) {
    if (type != (*letter == 'c' ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU)) continue;
    if (found) found[n] = (cl_device_id)letter;
    n++;
  }
  if (count) *count = n;
  return n ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void *found, size_t *size) {
  char letter = *(char *)device;
  union { char text[24]; cl_ulong number; } value = {""};
  size_t length = sizeof value.text;
  if (query == CL_DEVICE_VERSION) strcpy(value.text, letter == 'o' ? "OpenCL 1.1 old" : "OpenCL 1.2 new");
  else if (query == CL_DEVICE_NAME || query == CL_DEVICE_EXTENSIONS) value.text[0] = letter;
  else value.number = 4096, length = sizeof value.number;
  if (found) memcpy(found, &value, length);
  if (size) *size = length;
  return CL_SUCCESS;
}
