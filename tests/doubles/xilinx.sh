#!/bin/bash
# Stands in for the licensed Xilinx programs, by the name that it is called with. Each leaves the
# empty files that FINN looks for, and records how it was called.
program=${0##*/}
licence=unreadable
[ -r "${XILINXD_LICENSE_FILE##*:}" ] && licence=readable
echo "$program $* | licence=$licence workers=$NUM_DEFAULT_WORKERS system=$(cat /etc/image-name 2>/dev/null)" \
    >>"${FINN_HOST_BUILD_DIR:-.}/calls"

case $program in
    vitis_hls)
        project=$(sed -n 's/^set config_proj_name //p' "${*: -1}")
        mkdir -p "$project"/sol1/{impl/ip,impl/verilog,syn/report}
        ;;
    vivado)
        script=${*: -1}
        mkdir -p ip
        echo "<report/>" >synth_report.xml
        for kernel in $(grep -o '[^ ]*\.xo' "$script"); do touch "$kernel"; done
        wrapper=$(sed -n 's/^add_files -norecurse \(.*_wrapper\.v\)$/\1/p' "$script" | tail -n 1)
        [ -z "$wrapper" ] || { mkdir -p "${wrapper%/*}" && touch "$wrapper"; }
        ;;
    v++)
        touch a.xclbin
        ;;
    kernelinfo)
        ports='[{"name": "s_axis_0"}, {"name": "m_axis_0"}]'
        kernel=${2##*/}
        echo "{\"kernelDefs\": [{\"name\": \"${kernel%.xo}\", \"ports\": $ports}]}"
        ;;
    xbutil)
        [ "$1" != examine ] || echo "[0000:a1:00.1] : xilinx_u280_gen3x16_xdma_base_1"
        [ "$1" != reset ] || echo "reset $3"
        ;;
esac
