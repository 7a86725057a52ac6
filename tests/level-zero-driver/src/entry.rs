//! The dispatch tables through which the loader finds the driver's functions.

use level_zero_sys::tables::*;
use level_zero_sys::{ZE_RESULT_SUCCESS, ze_api_version_t, ze_result_t};

use crate::commands::{self, Event, EventPool, List, Queue};
use crate::memory;
use crate::modules::{self, BuildLog, Kernel, Module};
use crate::objects::Object;
use crate::properties::{self, Context};

macro_rules! tables {
    ($($getter:ident: $table:ty { $($entry:ident: $function:expr,)* })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(_: ze_api_version_t, table: *mut $table) -> ze_result_t {
            $((*table).$entry = Some($function);)*
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable: _ze_global_dditable_t {
        pfnInit: properties::init,
    }
    zeGetDriverProcAddrTable: _ze_driver_dditable_t {
        pfnGet: properties::drivers,
        pfnGetApiVersion: properties::api_version,
        pfnGetProperties: properties::driver,
        pfnGetExtensionProperties: properties::extensions,
    }
    zeGetDeviceProcAddrTable: _ze_device_dditable_t {
        pfnGet: properties::devices,
        pfnGetProperties: properties::device,
        pfnGetComputeProperties: properties::compute,
        pfnGetModuleProperties: properties::module,
        pfnGetMemoryProperties: properties::memories,
        pfnGetCommandQueueGroupProperties: properties::queue_groups,
    }
    zeGetContextProcAddrTable: _ze_context_dditable_t {
        pfnCreate: properties::create_context,
        pfnDestroy: Context::destroy,
        pfnMakeMemoryResident: memory::make_resident,
    }
    zeGetMemProcAddrTable: _ze_mem_dditable_t {
        pfnAllocDevice: memory::allocate_device,
        pfnAllocHost: memory::allocate_host,
        pfnFree: memory::free,
    }
    zeGetModuleProcAddrTable: _ze_module_dditable_t {
        pfnCreate: modules::create_module,
        pfnDestroy: Module::destroy,
        pfnGetNativeBinary: modules::native_binary,
    }
    zeGetModuleBuildLogProcAddrTable: _ze_module_build_log_dditable_t {
        pfnGetString: modules::log_text,
        pfnDestroy: BuildLog::destroy,
    }
    zeGetKernelProcAddrTable: _ze_kernel_dditable_t {
        pfnCreate: modules::create_kernel,
        pfnDestroy: Kernel::destroy,
        pfnGetProperties: modules::kernel_properties,
        pfnSetArgumentValue: modules::set_argument,
        pfnSetGroupSize: modules::set_group_size,
        pfnSetIndirectAccess: modules::set_indirect_access,
    }
    zeGetCommandListProcAddrTable: _ze_command_list_dditable_t {
        pfnCreate: commands::create_list,
        pfnDestroy: List::destroy,
        pfnReset: commands::reset_list,
        pfnClose: commands::close_list,
        pfnAppendBarrier: commands::append_barrier,
        pfnAppendMemoryCopy: commands::append_copy,
        pfnAppendMemoryFill: commands::append_fill,
        pfnAppendLaunchKernel: commands::append_launch,
    }
    zeGetCommandQueueProcAddrTable: _ze_command_queue_dditable_t {
        pfnCreate: commands::create_queue,
        pfnDestroy: Queue::destroy,
        pfnExecuteCommandLists: commands::execute,
        pfnSynchronize: commands::synchronize,
    }
    zeGetEventPoolProcAddrTable: _ze_event_pool_dditable_t {
        pfnCreate: commands::create_event_pool,
        pfnDestroy: EventPool::destroy,
    }
    zeGetEventProcAddrTable: _ze_event_dditable_t {
        pfnCreate: commands::create_event,
        pfnDestroy: Event::destroy,
        pfnQueryKernelTimestamp: commands::query_timestamp,
    }
}
