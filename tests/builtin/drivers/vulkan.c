/* A stand-in for libvulkan.so.1. Unlike lavapipe, it has several devices, which lack things. */
#include <string.h>
#include <vulkan/vulkan_core.h>

static const struct device {
  const char *name;
  VkPhysicalDeviceType type;
  uint32_t version;
  VkQueueFlags queue;
  const char *extension;
} devices[] = {
    {"cpu", VK_PHYSICAL_DEVICE_TYPE_CPU, VK_API_VERSION_1_0, VK_QUEUE_COMPUTE_BIT, "VK_KHR_push_descriptor"},
    {"integrated", VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_API_VERSION_1_1, VK_QUEUE_COMPUTE_BIT, "VK_KHR_spirv_1_4"},
    {"display", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2, VK_QUEUE_GRAPHICS_BIT, ""},
    {"first", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2, VK_QUEUE_COMPUTE_BIT, "VK_KHR_shader_float16_int8"},
    {"another", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2, VK_QUEUE_COMPUTE_BIT, "VK_KHR_driver_properties"},
};
#define OWN ((const struct device *)device)

VkResult vkEnumerateInstanceVersion(uint32_t *version) { return *version = VK_API_VERSION_1_2, 0; }
VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *instance) {
  return info->pApplicationInfo->apiVersion == VK_API_VERSION_1_2 ? VK_SUCCESS : VK_ERROR_UNKNOWN;
}
VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *found) {
  *count = 5;
  for (int i = 0; found && i < 5; i++) found[i] = (VkPhysicalDevice)&devices[i];
  return VK_SUCCESS;
}
void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count, VkQueueFamilyProperties *found) {
  *count = 2;
  if (found) found[0].queueFlags = VK_QUEUE_TRANSFER_BIT, found[1].queueFlags = OWN->queue;
}
VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer, uint32_t *count, VkExtensionProperties *found) {
  *count = 1;
  if (found) strcpy(found->extensionName, OWN->extension);
  return VK_SUCCESS;
}
void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *found) {
  *found = (VkPhysicalDeviceProperties){.apiVersion = OWN->version, .deviceType = OWN->type};
  strcpy(found->deviceName, OWN->name);
  found->limits = (VkPhysicalDeviceLimits){
      .maxComputeWorkGroupInvocations = 128,
      .maxComputeWorkGroupSize = {127, 126, 64},
      .maxPerStageDescriptorStorageBuffers = 9,
      .maxStorageBufferRange = 4294967295,
  };
}
void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *found) {
  VkPhysicalDeviceDriverProperties *driver = found->pNext;
  if (driver->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
    driver->conformanceVersion = (VkConformanceVersion){1, 1, 6, 0};
}
void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *found) {
  VkPhysicalDeviceShaderFloat16Int8Features *more = found->pNext;
  found->features.shaderInt64 = VK_TRUE;
  if (more && more->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
    more->shaderInt8 = VK_TRUE;
}
