# yaml-language-server: $schema=site.schema.json
# FINN on Noctua 2, at the Paderborn Center for Parallel Computing. The module names, the FPGA
# request and the tool versions are that site's. Adjust the folders and host names to your machine.
format: 1
name: Noctua 2
scheduler: slurm
login_nodes: ["*login*"]

nodes:
  normal: {cpu: zen3, cores: 128, memory: 240G, request: --partition=normal}
  u280:
    cpu: zen3
    cores: 128
    request: --partition=fpga --constraint=xilinx_u280_xrt2.14
    card: {kind: fpga, model: U280, count: 3, request: "--gres=fpga:u280:{cards}"}

modules:
  # Until these folders exist, estimates work, and jobs are refused with the reason.
  - name: fpga/1
    prefix: /opt/software/FPGA
    optional: true
    summary: The FPGA tools' common folder
  - name: xilinx/xrt/2.14
    prefix: /opt/xilinx/xrt
    optional: true
    summary: The Xilinx run-time system for Alveo cards
    env: {XILINX_XRT: "{prefix}", PLATFORM_REPO_PATHS: /opt/xilinx/platforms}
    check: test -x "$XILINX_XRT/bin/xbutil"
  - name: xilinx/vitis/22.1
    prefix: /opt/software/FPGA/Xilinx/Vitis/2022.1
    optional: true
    summary: Xilinx Vitis, with Vivado and Vitis HLS
    # Add your licence here, as XILINXD_LICENSE_FILE.
    env: {XILINX_VITIS: "{prefix}"}
    check: test -r "$XILINX_VITIS/settings64.sh"

  - spec: finn
    restrictions: Jobs need a compute-time project. Give --account, or set SBATCH_ACCOUNT.
    env:
      FINN_XILINX_PATH: /opt/software/FPGA/Xilinx
      FINN_XILINX_VERSION: "2022.1"
      FINN_BUILD_MODULES: fpga xilinx/xrt/2.14 xilinx/vitis/22.1
      FINN_DRIVER_MODULES: fpga xilinx/xrt/2.14
